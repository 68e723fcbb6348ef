"""Links to peer products such as CodeBook. Signing and the shapes on the wire live only here."""
