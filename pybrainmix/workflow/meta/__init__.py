"""`pybrainmix meta`: reading the cohorts' results, pooling them, and the report."""
