"""Takes the bytes or the text of a message, and gives bytes that protobuf parses quickly.

`wire` leaves large tensors out of a binary message, and `text_format` turns a text message into a binary one.
"""
