"""The steps that a backend provides, and the data that they take.

Everything else in gpumod is written once, over these. A step is a whole piece of work. None changes
its arguments, and each gives the same bits on every run, whatever the number of threads.
"""
