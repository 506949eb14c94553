"""A site's HTML and Markdown pages: their images, the pictures that those show, and alt texts."""
