"""The Python side of litrun: loads lit's configs, and runs test formats written in Python.

litrun embeds these files and starts them in a Python that has lit. They use only what lit 15
to 23 have in common, and run on Python 3.7 and later. protocol.rs lists the calls and answers.
"""
