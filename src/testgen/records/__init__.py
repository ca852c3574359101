"""What real runs were and did: the format of a record, and its reader."""
