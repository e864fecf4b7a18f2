"""The parts of run_all.py and sweep_programs.py."""
