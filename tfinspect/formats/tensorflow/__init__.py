"""formats/tensorflow"""
