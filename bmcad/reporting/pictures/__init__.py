"""Pictures of lesions and of a patient's course."""
