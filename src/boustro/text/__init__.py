"""String processing that needs no model: scripts, languages, sentences, words, case, tags and edits."""
