"""File access that several formats share: text, XML, zip and OOXML."""
