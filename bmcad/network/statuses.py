"""Why an instance was not stored or committed to. C-STORE, STOW-RS and storage commitment share these codes."""

PROCESSING_FAILURE = 0x0110
DUPLICATE = 0x0111
NO_SUCH_INSTANCE = 0x0112
CLASS_CONFLICT = 0x0119
CLASS_NOT_SUPPORTED = 0x0122
