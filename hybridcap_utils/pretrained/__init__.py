"""Captioning photos with a finished model, and fine-tuning one."""
