"""What a patrol leaves behind: records and pictures."""
