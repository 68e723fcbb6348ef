"""What became of finished work, whether gates foresaw it, and the history of scorers that came before."""
