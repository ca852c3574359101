def test_upload():
    pass
