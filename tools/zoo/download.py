"""Copies a file from Hugging Face to the zoo: python -m tools.zoo.download FILE."""

import shutil
import sys

from huggingface_hub import hf_hub_download

from tools.zoo.catalogue import DOWNLOADS, ZOO

if __name__ == "__main__":
    partial = ZOO / f"{sys.argv[1]}.partial"
    shutil.copyfile(hf_hub_download(*DOWNLOADS[sys.argv[1]]), partial)
    partial.replace(ZOO / sys.argv[1])
