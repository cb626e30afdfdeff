"""What people read: the HTML report, its figures and tables, and the terminal."""
