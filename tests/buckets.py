"""A stand-in for Cloud Storage: a flat set of objects, with no folders and no renaming."""

import hashlib
from pathlib import Path
from urllib.parse import quote, unquote

import fsspec

from deper_jax.data.files import write_atomically


class Buckets(fsspec.AbstractFileSystem):
    """Takes the place of gs:// from `install` on. `written` has what this process has put there."""

    protocol = "gs"
    cachable = False
    folder = None
    written = ()

    @classmethod
    def install(cls, folder):
        cls.folder, cls.written = Path(folder), []
        cls.folder.mkdir(exist_ok=True)
        fsspec.register_implementation("gs", cls, clobber=True)
        assert type(fsspec.filesystem("gs")) is cls
        return cls()

    def find(self, path, maxdepth=None, detail=True):
        keys = [unquote(file.name) for file in self.folder.glob("[!.]*")]
        under = [key for key in keys if f"{key}/".startswith(f"{path}/")]
        near = [key for key in under if not maxdepth or key[len(path) :].count("/") <= maxdepth]
        return {key: self.info(key) for key in near}

    def info(self, path):
        content = self.cat_file(path)
        return {"type": "file", "size": len(content), "crc32c": hashlib.sha1(content).hexdigest()}

    def cat_file(self, path):
        return self._file(path).read_bytes()

    def get_file(self, path, local):
        Path(local).write_bytes(self.cat_file(path))

    def pipe_file(self, path, content):
        write_atomically(self._file(path), content)
        self.written.append(path)

    def rm_file(self, path):
        self._file(path).unlink()

    def upload(self, folder, key):
        for file in filter(Path.is_file, Path(folder).rglob("*")):
            self.pipe_file(f"{key}/{file.relative_to(folder).as_posix()}", file.read_bytes())

    def download(self, key, folder):
        for name in self.find(key):
            write_atomically(folder / name.removeprefix(f"{key}/"), self.cat_file(name))
        return folder

    def _file(self, key):
        return self.folder / quote(key, safe="")
