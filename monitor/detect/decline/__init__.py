"""The method by which falls in reward, loss and speed are found, and earn their severity."""
