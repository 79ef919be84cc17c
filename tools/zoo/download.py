"""Copies a file from Hugging Face to the zoo: python -m tools.zoo.download FILE."""

import shutil
import sys

from huggingface_hub import hf_hub_download

from tools.zoo.catalogue import DOWNLOADS, ZOO
from tools.zoo.saving import all_at_once

if __name__ == "__main__":
    with all_at_once(ZOO / sys.argv[1]) as path:
        shutil.copyfile(hf_hub_download(*DOWNLOADS[sys.argv[1]]), path)
