"""Many runs: each is compared with a baseline, and the results are joined."""
