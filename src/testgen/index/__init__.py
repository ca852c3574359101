"""What each module defines, refers to, derives from and exports. It depends on the file's content alone."""
