"""What is stored: runs, personas, caches and migrations, on this machine or in a bucket."""
