"""formats/protobuf"""
