"""Function generators and cameras behind two small interfaces."""
