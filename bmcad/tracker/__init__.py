"""Patients, exams, lesions, jobs, the outbox and stored files."""
