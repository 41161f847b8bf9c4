import os

# The tests run on every core at once, so a library's own threads would only compete. Pictures need no screen.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "Agg"
