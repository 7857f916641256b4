"""Cases, probe and judge: how any answer is tried and diagnosed. It knows no exercise by name."""
