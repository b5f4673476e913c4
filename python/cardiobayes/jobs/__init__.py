"""Work in pieces: spread over processes or a cluster, and resumed after a kill."""
