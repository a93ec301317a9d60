"""The routes under /api, a module to each subject."""
