import sys

from ...arguments import exit_on_error
from .report import main

exit_on_error("gpu_report", lambda: sys.exit(main()))
