"""`--fix`: `sites` says where to edit, `editor` edits in a worker, and `passes` keeps the edits that prove right."""
