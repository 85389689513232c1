"""formats/checkpoint"""
