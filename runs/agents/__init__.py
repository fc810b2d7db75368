"""An agent's records, as the console shows and steers them. It imports no agent framework."""
