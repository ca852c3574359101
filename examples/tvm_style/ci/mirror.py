import kernelc


def use_mirror():
    """CI reads test data from a copy of its own."""
    kernelc.DOWNLOAD_FOLDER = "mirror"
