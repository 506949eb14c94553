"""COCO and the files built on it: captions, labelled boxes, entities and bottom-up features."""
