"""Studies, COCO folders, tables, images and text: what is read before any model runs."""
