"""NVIDIA Nsight Systems: its report, its SQLite export and its CSV."""
