"""The supervision of a hold: the output kept on under a lease, steered, probed and recorded."""
