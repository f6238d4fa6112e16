#pragma once

// Grouping one cloud's points. Labels count from 0, in the order of each group's first point.

#include "ptk/clouds.hpp"

namespace ptk {

/// Two points have one label if steps of at most `gap` lead from one to the other. labels: (cloud.size).
template <class T>
void cluster(Clouds<T> cloud, double gap, Index* labels);

/// Joins the clusters of a 2D cloud whose convex hulls are at most `gap` apart, and so on from those to
/// others. labels: (cloud.size), each from 0 to below that size. merged: likewise.
template <class T>
void merge_clusters(Clouds<T> cloud, const Index* labels, double gap, Index* merged);

/// Each 2D query's distance from the edge of the cloud's convex hull: negative inside. distances:
/// (queries.size).
template <class T>
void hull_distance(Clouds<T> cloud, Clouds<T> queries, T* distances);

}  // namespace ptk
