"""Sidecars in the shapes that photo programs write, and exiftool to read them."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

LIGHTROOM = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="Adobe XMP Core 7.0">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about=""
    xmlns:xmp="http://ns.adobe.com/xap/1.0/"
    xmlns:dc="http://purl.org/dc/elements/1.1/"
    xmlns:Iptc4xmpCore="http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/"
    xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/"
   xmp:Rating="4"
   xmp:Label="two&#xA;lines"
   Iptc4xmpCore:Location="Café"
   crs:Exposure2012="+0.35">
   <dc:description>
    <rdf:Alt>
     <rdf:li xml:lang="x-default">Our holiday</rdf:li>
     <rdf:li xml:lang="de-DE">Unser Urlaub</rdf:li>
    </rdf:Alt>
   </dc:description>
  </rdf:Description>
</rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>
""".encode()

DARKTABLE = b"""<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="XMP Core 4.4.0-Exiv2">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
    xmlns:darktable="http://darktable.sf.net/" xmlns:digiKam="http://www.digikam.org/ns/1.0/"
   xmp:Rating="4" darktable:history_end="1">
   <darktable:history>
    <rdf:Seq><rdf:li darktable:num="0" darktable:operation="exposure"/></rdf:Seq>
   </darktable:history>
   <digiKam:TagsList><rdf:Seq><rdf:li>Pets/Dog</rdf:li></rdf:Seq></digiKam:TagsList>
  </rdf:Description>
</rdf:RDF>
</x:xmpmeta>
"""


def packet(fields="", attributes=""):
    """A packet with a rating, in which `i` is IPTC's prefix."""
    return f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:i="http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/" rdf:about=""
 xmlns:m="http://ns.adobe.com/xap/1.0/mm/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 {attributes} xmp:Rating="4">{fields}</rdf:Description></rdf:RDF></x:xmpmeta>""".encode()


def exiftool(folder):
    """The XMP fields and any warnings of each sidecar in the folder, by its name."""
    if not shutil.which("exiftool"):
        pytest.skip("exiftool is not installed")
    command = ["exiftool", "-json", "-G1", "-struct", "-XMP:all", "-Warning", "-ext", "xmp", folder]
    files = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return {Path(fields.pop("SourceFile")).name: fields for fields in files}
