"""Records a pytest run. Only the installed plugin has this, and it is imported only when a record is asked for."""
