"""The frozen vision-language backbones."""
