"""formats/definitions"""
