"""`make gpu-report`: all that the first minutes on a GPU should tell, in one Markdown file.

networks    the reference networks with random weights, for Stair and for PyTorch alike
race        one network's times beside PyTorch's, and those of its kernels
machine     which device is used, and what is known of it
report      the parts, each in a process of its own and within its share of the time
"""
