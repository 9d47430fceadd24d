"""The daemon: intake, worker, scheduler and health."""
