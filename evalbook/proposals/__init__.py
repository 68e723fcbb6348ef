"""Clusters of failures, and the proposals that are drafted from them."""
