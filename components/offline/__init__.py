"""All that a stack downloads, for a site without internet."""
