"""MATLAB v7.3 files, written without the package's own code."""

import h5py
import numpy as np


def save_hdf5(group, fields):
    for name, value in fields.items():
        if isinstance(value, dict):
            save_hdf5(group.create_group(name), value)
        elif value.size:
            group[name] = value.T
        else:
            group[name] = np.array(value.shape, dtype=np.uint64)
            group[name].attrs["MATLAB_empty"] = np.uint8(1)


def save_v73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        save_hdf5(file, variables)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
