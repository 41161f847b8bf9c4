"""Steps 1 to 3 of GATA: solve or learn a source, abstract it, and find the features that the abstraction needs."""
