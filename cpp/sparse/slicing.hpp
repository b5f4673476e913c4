// The lowest eigenpairs of a sparse positive semi-definite matrix, by slicing its spectrum.
//
// The inertia of A - b I counts the eigenvalues below b. Such counts cut the spectrum into slices
// of a few dozen, and Lanczos runs about the middle of each until it has found exactly that many,
// so none is missed. Orthogonalisation costs the square of a slice's count, and not of the total.
// Slices are independent, and the result is the same on any number of threads.
#pragma once

#include "sparse/ldlt.hpp"

namespace cardiobayes {

// `spacing` is a guess at the mean gap between eigenvalues. Fills `eigenvalues` in rising order
// and the row-major (size, count) `vectors`. False if a slice could not be resolved.
bool lowest_eigenpairs(const Ordering& ordering, std::span<const double> values, double spacing,
                       std::span<double> eigenvalues, double* vectors, const Workers& workers);

}  // namespace cardiobayes
