"""One module for each kind of source. A new file format is a class, and an entry here."""

from monitor.parse.formats.base import FileFormat
from monitor.parse.formats.container import ContainerFormat
from monitor.parse.formats.json_document import JsonDocumentFormat
from monitor.parse.formats.tensorboard import TensorBoardFormat
from monitor.parse.formats.text.reader import TextFormat
from monitor.parse.formats.wandb import WandbFormat

#: A file has the first format that recognises it. These are asked first, and get its own bytes.
BINARY_FORMATS: tuple[type[FileFormat], ...] = (TensorBoardFormat, WandbFormat)
#: These get UTF-8.
TEXT_FORMATS: tuple[type[FileFormat], ...] = (ContainerFormat, JsonDocumentFormat, TextFormat)
