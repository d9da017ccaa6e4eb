"""The token ids that every vocabulary reserves, which no text encodes to, and the placeholder tokens."""

UNK_ID = 0  # required by SentencePiece; byte fallback leaves it unused
EOS_ID = 1
FORWARD_BOS_ID = 2
BACKWARD_BOS_ID = 3
RESERVED_ID_COUNT = 4  # the first id of a text token

MAX_TOKENS = 1024  # the maximum length of a source or target, excluding BOS and EOS

# Sentinel tokens that replace protected spans, and that a model learns to copy. Text rarely contains runes.
PLACEHOLDER_TOKENS = tuple("ᚠᚢᚦᚨᚱᚲᚷᚹᚺᚾ")
# For a model that was not trained on those: names that most models copy.
ASCII_PLACEHOLDER_TOKENS = tuple(f"X{number}" for number in range(1, 2 * len(PLACEHOLDER_TOKENS)))
