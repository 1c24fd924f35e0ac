"""AMD's profilers: rocprofv3 and rocmProfileData."""
