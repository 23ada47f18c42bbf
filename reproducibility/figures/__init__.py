"""One module for each figure, with its supplements. Heavy libraries are imported where they are used."""
