"""What is kept only so that programs written for an earlier release go on working."""
