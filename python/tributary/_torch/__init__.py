"""All that needs PyTorch. Only tb.from_torch and its models import it."""
